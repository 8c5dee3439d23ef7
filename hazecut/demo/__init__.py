"""Run a simulated town through the live path, in accelerated time."""
