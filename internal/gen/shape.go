package main

import (
	"fmt"
	"log"
	"reflect"
	"strings"
)

// The parameters and results of formulas are Fe, or structs and arrays of them at any depth. In
// every back end they lie in memory as their elements do, in order, with no gaps.

var feType = reflect.TypeFor[Fe]()

// A part is a field of a struct or an entry of an array.
type part struct {
	selector string // ".X" or "[2]"
	typ      reflect.Type
	from, to int // its elements among those of the whole
}

func partsOf(t reflect.Type) []part {
	var parts []part
	next := 0
	add := func(selector string, t reflect.Type) {
		parts = append(parts, part{selector, t, next, next + sizeOf(t)})
		next += sizeOf(t)
	}
	switch {
	case t == feType:
	case t.Kind() == reflect.Array:
		for i := range t.Len() {
			add(fmt.Sprintf("[%d]", i), t.Elem())
		}
	case t.Kind() == reflect.Struct:
		for field := range t.Fields() {
			add("."+field.Name, field.Type)
		}
	default:
		log.Fatalf("%v is not made of field elements", t)
	}
	return parts
}

// sizeOf counts the field elements in a t.
func sizeOf(t reflect.Type) int { return int(t.Size() / feType.Size()) }

// contains reports whether an inner can lie within an outer.
func contains(outer, inner reflect.Type) bool {
	for _, p := range partsOf(outer) {
		if contains(p.typ, inner) {
			return true
		}
	}
	return outer == inner
}

// elementsOf views what pointer points at as its field elements.
func elementsOf(pointer reflect.Value) []Fe {
	return reflect.SliceAt(feType, pointer.UnsafePointer(), sizeOf(pointer.Type().Elem())).Interface().([]Fe)
}

// assemble returns a t whose i-th element is element(i).
func assemble(t reflect.Type, element func(i int) *value) reflect.Value {
	pointer := reflect.New(t)
	elements := elementsOf(pointer)
	for i := range elements {
		elements[i].v = element(i)
	}
	return pointer.Elem()
}

// A syntax says how a language writes types. Each struct has one type parameter: the base field,
// or what the struct was instantiated with if it is generic in the formulas too.
type syntax struct {
	parameter, generic, array string
}

func (s syntax) name(t reflect.Type) string { return s.nameWithin(t, nil) }

// nameWithin names t inside the declaration of a struct whose type parameter stands for argument.
func (s syntax) nameWithin(t, argument reflect.Type) string {
	switch {
	case t == feType || t == argument:
		return s.parameter
	case t.Kind() == reflect.Array:
		return fmt.Sprintf(s.array, s.nameWithin(t.Elem(), argument), t.Len())
	}
	return fmt.Sprintf(s.generic, baseName(t), s.nameWithin(argumentOf(t), argument))
}

// baseName returns a struct's name without its type argument.
func baseName(t reflect.Type) string {
	name, _, _ := strings.Cut(t.Name(), "[")
	return name
}

// argumentOf returns the type argument of a generic struct, which must be the type of its first
// field or of that array's entries, and Fe for any other struct.
func argumentOf(t reflect.Type) reflect.Type {
	if baseName(t) == t.Name() {
		return feType
	}
	first := t.Field(0).Type
	for first.Kind() == reflect.Array {
		first = first.Elem()
	}
	return first
}

// eachStruct visits the structs within t, inner ones first.
func eachStruct(t reflect.Type, visit func(reflect.Type)) {
	for _, p := range partsOf(t) {
		eachStruct(p.typ, visit)
	}
	if t != feType && t.Kind() == reflect.Struct {
		visit(t)
	}
}
