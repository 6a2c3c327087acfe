// Package chains holds the built library's signatures on secp256k1 to libsecp256k1.
package chains
