"""The train step, its loop, sharding and checkpoints."""
