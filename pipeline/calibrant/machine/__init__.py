"""The machine that a stage runs on: its devices, drivers, threads, processes and libraries."""
