from tests.support.model import ask, model, runtime  # noqa: F401
from tests.support.sandbox import box  # noqa: F401
