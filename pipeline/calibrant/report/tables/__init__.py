"""The evaluation as text: JSON, Markdown, LaTeX and CSV."""
