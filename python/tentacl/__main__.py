"""`python -m tentacl` is the `tentacl` command."""

import sys

from tentacl.cli import main

if __name__ == "__main__":
    sys.exit(main())
