package ck

import "fmt"

func name[T ~uint64](names map[T]string, value T, prefix string) string {
	if known, ok := names[value]; ok {
		return known
	}
	return fmt.Sprintf("%s_0x%X", prefix, uint64(value))
}

// String returns the C name, with _BATCH added for a batch twin.
func (m Mechanism) String() string {
	if m&BatchBits == BatchBits {
		for _, single := range []Mechanism{m &^ 0x40000000, m &^ BatchBits} {
			if known, ok := mechanismNames[single]; ok {
				return known + "_BATCH"
			}
		}
	}
	return name(mechanismNames, m, "CKM")
}

func (a Attribute) String() string { return name(attributeNames, a, "CKA") }
func (k KeyType) String() string   { return name(keyTypeNames, k, "CKK") }
func (c Class) String() string     { return name(classNames, c, "CKO") }
