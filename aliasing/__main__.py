import sys

from aliasing.cli import main

sys.exit(main())
