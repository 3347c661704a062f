import sys

from jaxfix.cli import main

sys.exit(main())
