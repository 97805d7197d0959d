"""The sections of params.yaml, each checked before any work begins."""
