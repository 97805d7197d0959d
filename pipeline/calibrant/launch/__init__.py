"""Running a study through DVC."""
