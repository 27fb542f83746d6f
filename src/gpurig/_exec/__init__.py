"""`gpurig exec`: what is started on a host, and how its output and its signals travel."""
