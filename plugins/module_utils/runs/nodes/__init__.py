"""One run on several nodes.

The first node is the head, and its supervisor is the run's. Each other node has a worker, which connects to the head,
starts what it is told to, and sends its output back. The controller starts the workers on inventory hosts, and the head
starts them with srun inside a Slurm allocation.
"""
