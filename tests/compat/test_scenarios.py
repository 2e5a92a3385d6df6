from tests.support import python


def test_all_four_leave_what_their_originals_leave(shared):
    code = "import runpy, sys; runpy.run_path(sys.argv.pop(), run_name='__main__')"
    assert "4 of 4 loggers match" in python(code, shared / "compat" / "scenarios.py")
