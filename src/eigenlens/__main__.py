"""The process behind `eigenlens` and `python -m eigenlens`."""

import gc


def run() -> int:
    # Searching the libraries' objects for cycles, as they load and at exit, takes a sixth of a
    # small command's time.
    gc.set_threshold(200_000)
    from eigenlens.cli import main

    status = main()
    gc.freeze()
    return status


if __name__ == "__main__":
    raise SystemExit(run())
