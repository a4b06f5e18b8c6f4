from tests.support.brain import ada, brain, database, database_url, serve

__all__ = ["ada", "brain", "database", "database_url", "serve"]
