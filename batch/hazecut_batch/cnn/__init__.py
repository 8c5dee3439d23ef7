"""The paper's CNN features: exported once with TensorFlow, then run on LiteRT."""
