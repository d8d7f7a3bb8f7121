// Package survival holds only tests. They kill runs, lose replies, race runs and make the sandbox hostile, and demand
// the state that a calm run leaves. The live check is here too. docs/testing.md says how to run each.
package survival
