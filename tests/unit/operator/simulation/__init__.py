"""A model cluster and database, in which the real `decide` meets seeded misfortune."""
