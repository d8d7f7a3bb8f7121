// Package addresses holds only tests. They check that a key's spelling changes nothing, whether it has dots or is named
// like a section, and that a step can use what an earlier step of the same run makes.
package addresses
