"""Running an iterator ahead of its consumer."""

from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from rgbtfuse.core.parallel import thread_count

Item = TypeVar("Item")

_END: Any = object()


def prefetch(items: Iterable[Item], depth: int = 4) -> Generator[Item, None, None]:
    """Yield `items`, which a thread produces up to `depth` ahead; in a process with one core, in turn.

    An error arrives in its place in the order. Closing the generator stops the thread, and closes
    `items` if that is a generator.
    """
    iterator = iter(items)
    if thread_count() == 1:
        yield from iterator
        return
    producer = ThreadPoolExecutor(1, thread_name_prefix="rgbtfuse-prefetch")
    try:
        ahead = deque(producer.submit(next, iterator, _END) for _ in range(depth))
        while (item := ahead.popleft().result()) is not _END:
            ahead.append(producer.submit(next, iterator, _END))
            yield item
    finally:
        producer.shutdown(cancel_futures=True)
        if isinstance(iterator, Generator):
            iterator.close()
