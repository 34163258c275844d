"""Checks Smelt's CUDA kernels on a GPU, and times them beside PyTorch and cuBLAS. scripts/gpu_pack.sh packs it."""
