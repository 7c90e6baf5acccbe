"""The bridge: takes a job from the ledger, calls the editor, and records what came back."""
