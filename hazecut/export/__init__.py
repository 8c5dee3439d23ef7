"""Export a site's history from the store as CSV, Parquet, NetCDF or GeoJSON."""
