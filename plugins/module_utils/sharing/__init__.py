"""A root that other Unix users work in: the owner's `gpurig share`, and a guest's first look."""
