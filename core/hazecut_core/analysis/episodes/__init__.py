"""Episodes: segmentation of frames, and matching against known types."""
