from tests.support.model import ask, configure, model, runtime, stored, sync  # noqa: F401
from tests.support.sandbox import box  # noqa: F401
