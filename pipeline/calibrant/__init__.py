"""Calibrant: which method makes a classifier's confidence trustworthy?"""
