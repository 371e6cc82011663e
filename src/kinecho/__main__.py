"""`python -m kinecho`."""

from kinecho.app.cli import main

raise SystemExit(main())
