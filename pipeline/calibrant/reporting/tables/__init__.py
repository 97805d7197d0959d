"""The evaluation as text: JSON, Markdown and CSV."""
