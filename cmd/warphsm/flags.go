package main

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// A choice is a flag that takes one of a few words.
type choice struct {
	value   *string
	allowed []string
}

// addChoice adds such a flag to cmd, with its completion. Its default is what value holds.
func addChoice(cmd *cobra.Command, value *string, name, usage string, allowed ...string) {
	cmd.Flags().Var(choice{value, allowed}, name, usage+": "+strings.Join(allowed, ", "))
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(allowed, cobra.ShellCompDirectiveNoFileComp))
}

func (c choice) String() string { return *c.value }
func (c choice) Type() string   { return "WORD" }

// Set ignores case and hyphens, so that P-256 is p256.
func (c choice) Set(word string) error {
	i := slices.IndexFunc(c.allowed, func(allowed string) bool {
		return strings.EqualFold(strings.ReplaceAll(allowed, "-", ""), strings.ReplaceAll(word, "-", ""))
	})
	if i < 0 {
		return fmt.Errorf("it must be one of %s", strings.Join(c.allowed, ", "))
	}
	*c.value = c.allowed[i]
	return nil
}

// arguments accepts least to most arguments, and otherwise shows what the command takes.
func arguments(least, most int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) < least || len(args) > most {
			return usagef("the arguments are: %s", cmd.UseLine())
		}
		return nil
	}
}

// addOutputFlag adds -o. Its default is what path holds.
func addOutputFlag(cmd *cobra.Command, path *string, usage string) {
	cmd.Flags().StringVarP(path, "output", "o", *path, usage)
}

func requiredFlag(cmd *cobra.Command, value *string, name, usage string) {
	cmd.Flags().StringVar(value, name, "", usage)
	_ = cmd.MarkFlagRequired(name)
}

func addYesFlag(cmd *cobra.Command) {
	cmd.Flags().BoolP("yes", "y", false, "do not ask before destroying anything")
}
