// Package tokens tests what the built library promises about stored keys: sharing, crashes, damage
// and secrecy. It has only tests, whose flags make them longer.
package tokens
