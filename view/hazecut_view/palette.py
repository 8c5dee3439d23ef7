"""The PM2.5 color ramp of the page and the Grafana dashboards."""

# Stops as (µg/m³, color). Luminance falls at each stop, so the order holds in grayscale and with
# color blindness.
PM25_RAMP = (
    (0, "#f1f9f7"),
    (8, "#d3ecdc"),
    (15, "#dfdb92"),
    (25, "#efc25a"),
    (36, "#ec9c3f"),
    (55, "#e0733a"),
    (80, "#c2444a"),
    (150, "#87286a"),
    (300, "#451d63"),
    (600, "#150c2b"),
)
