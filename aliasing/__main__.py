import sys

from aliasing.tools.cli import main

sys.exit(main())
