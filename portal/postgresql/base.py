"""Django's PostgreSQL backend, with a pool that is well again as soon as a restarted server is."""

from typing import Any

from django.db.backends.postgresql import base
from psycopg import OperationalError


class DatabaseWrapper(base.DatabaseWrapper):
    def get_new_connection(self, conn_params: dict[str, Any]) -> Any:
        """Return a pooled connection that works.

        CONN_HEALTH_CHECKS would pause after each dead one, and time out on the fifth.
        """
        connection = super().get_new_connection(conn_params)
        if pool := self.pool:
            try:
                pool.check_connection(connection)
            except OperationalError:
                pool.drain()
                pool.putconn(connection)
                return super().get_new_connection(conn_params)
        return connection
