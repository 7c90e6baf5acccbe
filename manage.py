#!/usr/bin/env python
"""The `weightledger` command, run from a checkout."""

from ledger.cli import main

if __name__ == "__main__":
    main()
