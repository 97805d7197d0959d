"""The types of settings that a method's or a model's file imports."""
