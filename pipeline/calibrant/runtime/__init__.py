"""What any stage needs of its machine: digests, scratch folders, processes, devices, plugins."""
