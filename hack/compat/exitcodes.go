package main

import "go/types"

func collectExitCodes(code *module, p promises) error {
	pkg, err := code.lookup("pkg/cli/internal/exit")
	if err != nil {
		return err
	}
	for _, name := range pkg.Types.Scope().Names() {
		if c, ok := pkg.Types.Scope().Lookup(name).(*types.Const); ok && c.Exported() {
			p.add("exit-code %s is %s", name, c.Val())
		}
	}
	return nil
}
