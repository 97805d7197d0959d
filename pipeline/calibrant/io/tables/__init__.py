"""Reads users' tables for every command, and matches classes and rows between files.

The readers find rows and columns. What a column means is for the caller to decide.
"""
