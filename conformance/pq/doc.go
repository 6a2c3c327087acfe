// Package pq has OpenSSL judge the batches of ML-DSA and ML-KEM that the built library runs.
package pq
