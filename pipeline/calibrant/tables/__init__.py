"""The one reader of users' tables. It finds rows and columns, and not what they mean."""
