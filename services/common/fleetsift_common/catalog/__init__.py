"""The catalog: PostgreSQL or SQLite. All of it but the credentials can be rebuilt from the bucket.

`Database` is the connection. Each other module holds the queries on one subject.
"""
