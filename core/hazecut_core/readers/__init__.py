"""Convert users' files to readings, sensor locations and labelled boundaries.

`containers` decodes a file to cells. `layout` assigns roles to the columns, using `headers` and
`publishers`. `rows` converts blocks of cells with `timestamps`, `numbers` and `units`. `files`
collects the blocks in `partitions` and applies `merging`. `matching` adds the sensors file's
locations.
"""
