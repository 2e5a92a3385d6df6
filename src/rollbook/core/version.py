"""The release, apart from the package so that its modules can read it without importing all of it."""

VERSION = "0.1.0"
