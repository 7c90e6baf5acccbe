"""The Celery connection. A message carries nothing: it only wakes a worker."""

import logging
from functools import cache
from typing import Any

from django.conf import settings

WAKE = "tasks.work"

logger = logging.getLogger(__name__)


@cache
def celery_app() -> Any:
    from celery import Celery

    app = Celery("weightledger", broker=settings.BROKER_URL, fixups=[])
    app.conf.update(
        task_ignore_result=True,
        task_publish_retry=False,
        accept_content=["json"],
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        worker_enable_remote_control=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_prefetch_multiplier=1,
    )
    return app


def queue_name(queue: str) -> str:
    return f"weightledger.{queue}"


def wake(queue: str) -> None:
    """A broker that is down loses nothing: workers also look for jobs that nobody woke them for."""
    app = celery_app()
    try:
        with app.connection_for_write(connect_timeout=2) as connection:
            connection.ensure_connection(max_retries=0)
            app.send_task(WAKE, queue=queue_name(queue), connection=connection)
    except Exception as error:
        logger.warning("The broker took no wake-up, so queued jobs wait for it: %s", error)
