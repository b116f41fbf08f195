package main

import (
	"go/ast"
	"go/constant"
	"go/types"
	"reflect"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
	"golang.org/x/tools/go/types/typeutil"
)

// collectOutputFields finds the fields of each command's -o json: those of all
// types that the command can hand to the plugin's one printer.
func collectOutputFields(code *module, p promises) error {
	plugin, err := code.lookup("pkg/cli")
	if err != nil {
		return err
	}
	functions := map[types.Object]*ast.FuncDecl{}
	for _, file := range plugin.Syntax {
		for _, decl := range file.Decls {
			if function, ok := decl.(*ast.FuncDecl); ok {
				functions[plugin.TypesInfo.Defs[function.Name]] = function
			}
		}
	}
	for _, function := range functions {
		command := commandBuiltBy(plugin, function)
		if command == "" {
			continue
		}
		for _, document := range documentsPrintedFrom(plugin, functions, function) {
			addJSONValue(p, "output "+command+" $", document, nil)
		}
	}
	return nil
}

// commandBuiltBy returns the first word of the Use that a function gives a
// cobra.Command. It is empty for the root, which only leads to the others.
func commandBuiltBy(plugin *packages.Package, function *ast.FuncDecl) string {
	for node := range ast.Preorder(function) {
		field, ok := node.(*ast.KeyValueExpr)
		if !ok || types.ExprString(field.Key) != "Use" {
			continue
		}
		if use := plugin.TypesInfo.Types[field.Value].Value; use != nil {
			if name, _, _ := strings.Cut(constant.StringVal(use), " "); name != "kubectl-baton" {
				return name
			}
		}
	}
	return ""
}

func documentsPrintedFrom(plugin *packages.Package, functions map[types.Object]*ast.FuncDecl, start *ast.FuncDecl) []types.Type {
	printer := "(" + plugin.PkgPath + ".format).print"
	var documents []types.Type
	reached := []*ast.FuncDecl{start}
	for i := 0; i < len(reached); i++ {
		for node := range ast.Preorder(reached[i]) {
			switch node := node.(type) {
			case *ast.Ident:
				if next := functions[plugin.TypesInfo.Uses[node]]; next != nil && !slices.Contains(reached, next) {
					reached = append(reached, next)
				}
			case *ast.CallExpr:
				if callee := typeutil.StaticCallee(plugin.TypesInfo, node); callee != nil && callee.FullName() == printer {
					documents = append(documents, plugin.TypesInfo.TypeOf(node.Args[len(node.Args)-1]))
				}
			}
		}
	}
	return documents
}

// addJSONValue follows the rules of encoding/json. Enclosing ends the descent
// into a type that contains itself.
func addJSONValue(p promises, path string, t types.Type, enclosing []types.Type) {
	t = withoutPointer(t)
	if slices.Contains(enclosing, t) {
		return
	}
	enclosing = append(enclosing, t)
	switch {
	case hasMethod(t, "MarshalJSON"):
		p.add("%s is written by %s", path, types.TypeString(t, (*types.Package).Name))
		return
	case hasMethod(t, "MarshalText"):
		p.add("%s is string", path)
		return
	}
	switch t := t.Underlying().(type) {
	case *types.Struct:
		p.add("%s is object", path)
		addJSONFields(p, path, t, enclosing)
	case *types.Map:
		addJSONValue(p, path+".*", t.Elem(), enclosing)
	case interface{ Elem() types.Type }:
		addJSONValue(p, path+"[]", t.Elem(), enclosing)
	case *types.Basic:
		if t.Info()&types.IsNumeric != 0 {
			p.add("%s is number", path)
		} else {
			p.add("%s is %s", path, t.Name())
		}
	default:
		p.add("%s is any", path)
	}
}

func addJSONFields(p promises, path string, s *types.Struct, enclosing []types.Type) {
	for i := range s.NumFields() {
		field, tag := s.Field(i), reflect.StructTag(s.Tag(i)).Get("json")
		name, options, _ := strings.Cut(tag, ",")
		inner, isStruct := withoutPointer(field.Type()).Underlying().(*types.Struct)
		switch {
		case tag == "-":
		case field.Embedded() && isStruct && name == "":
			addJSONFields(p, path, inner, enclosing)
		case field.Exported():
			if name == "" {
				name = field.Name()
			}
			addJSONValue(p, path+"."+name, field.Type(), enclosing)
			if !strings.Contains(options, "omit") {
				p.add("%s.%s is never left out", path, name)
			}
		}
	}
}

func withoutPointer(t types.Type) types.Type {
	if pointer, ok := t.Underlying().(*types.Pointer); ok {
		return pointer.Elem()
	}
	return t
}

func hasMethod(t types.Type, name string) bool {
	return types.NewMethodSet(types.NewPointer(t)).Lookup(nil, name) != nil
}
