// Package packaging tests the installation, the packages, and the commands on the manual's pages.
// Run make test-needs first.
package packaging
