"""The arrays of MAT, NPY, NPZ and HDF5 files."""
