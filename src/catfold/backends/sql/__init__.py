"""A model as one query, and as the tables that it joins."""
