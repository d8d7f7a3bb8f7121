// Package faults holds only tests. They run azvend as a user with too few rights or a slip in the manifest, and check
// that each failure names its cause, its line and a fix that works.
package faults
