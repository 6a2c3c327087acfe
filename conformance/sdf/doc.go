// Package sdf tests the GM/T 0018 library with a client in C, and checks its results with gmsm. It has only tests.
package sdf
