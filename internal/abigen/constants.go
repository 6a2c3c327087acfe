package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// vendorDefined is where PKCS#11 leaves the numbers of each kind to vendors.
const vendorDefined = 0x80000000

// A constant is a line "Name Type = Value // C_NAME | note | note" in package ck.
type constant struct {
	Name, Type, CName string
	Value             uint64
	Notes             []string
}

func (c constant) Hex() string { return fmt.Sprintf("0x%08X", c.Value) }

type constants []constant

// Of returns the constants of one Go type.
func (all constants) Of(goType string) constants {
	return filter(all, func(c constant) bool { return c.Type == goType })
}

// Vendor returns the constants that no standard header has.
func (all constants) Vendor() constants {
	return filter(all, func(c constant) bool { return c.Value >= vendorDefined })
}

func filter[S ~[]T, T any](all S, keep func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(all), func(each T) bool { return !keep(each) })
}

func readConstants(dir string) (all constants, err error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.go"))
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for node := range ast.Preorder(file) {
			if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Comment.Text(), "CK") {
				c, err := readConstant(spec)
				if err != nil {
					return nil, fmt.Errorf("%s: %s: %w", path, spec.Names[0], err)
				}
				all = append(all, c)
			}
		}
	}
	return all, nil
}

func readConstant(spec *ast.ValueSpec) (constant, error) {
	literal, ok := spec.Values[0].(*ast.BasicLit)
	if !ok {
		return constant{}, fmt.Errorf("the value must be a plain number")
	}
	value, err := strconv.ParseUint(literal.Value, 0, 64)
	notes := strings.Split(spec.Comment.Text(), "|")
	for i := range notes {
		notes[i] = strings.TrimSpace(notes[i])
	}
	return constant{spec.Names[0].Name, fmt.Sprint(spec.Type), notes[0], value, notes[1:]}, err
}
