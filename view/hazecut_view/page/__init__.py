"""The page: JavaScript modules, style sheets, and their assembly into one HTML file."""
