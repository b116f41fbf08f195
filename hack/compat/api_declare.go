package main

import (
	"fmt"
	"go/constant"
	"go/format"
	"go/types"
	"maps"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/tools/txtar"
)

// declareAPI writes what importers can reach as Go without bodies, in one file
// for each package. Unlike export data, that is small, can be reviewed, and
// holds nothing of the compiler's or of a dependency's.
//
// An unexported or internal type is declared if an exported declaration leads to it.
func declareAPI(code *module) (*txtar.Archive, error) {
	d := &declarer{code: code, files: map[string]*declarationFile{}, declared: map[types.Object]bool{}}
	for _, path := range slices.Sorted(maps.Keys(code.packages)) {
		pkg := code.packages[path]
		if !code.importable(pkg) {
			continue
		}
		d.fileOf(pkg.Types)
		for _, name := range pkg.Types.Scope().Names() {
			if obj := pkg.Types.Scope().Lookup(name); obj.Exported() {
				d.declare(obj)
			}
		}
	}

	archive := &txtar.Archive{Comment: []byte("The Go API of the last release. Written by `make compat-baseline`.\n\n")}
	for _, path := range slices.Sorted(maps.Keys(d.files)) {
		source, err := d.files[path].source()
		if err != nil {
			return nil, fmt.Errorf("declaring the API of %s: %w", path, err)
		}
		archive.Files = append(archive.Files, txtar.File{Name: path, Data: source})
	}
	return archive, nil
}

type declarer struct {
	code     *module
	files    map[string]*declarationFile
	declared map[types.Object]bool
}

func (d *declarer) fileOf(pkg *types.Package) *declarationFile {
	if d.files[pkg.Path()] == nil {
		d.files[pkg.Path()] = &declarationFile{pkg: pkg, imports: map[string]string{}, declarations: map[string]string{}}
	}
	return d.files[pkg.Path()]
}

func (d *declarer) declare(obj types.Object) {
	if d.declared[obj] || obj.Pkg() == nil || !d.code.owns(obj.Pkg().Path()) {
		return
	}
	d.declared[obj] = true
	file := d.fileOf(obj.Pkg())
	var text string
	switch obj := obj.(type) {
	case *types.Const:
		text = d.constant(file, obj)
	case *types.Var:
		text = "var " + obj.Name() + " " + d.spell(file, obj.Type())
	case *types.Func:
		text = "func " + obj.Name() + d.signature(file, obj)
		if obj.Signature().TypeParams().Len() > 0 {
			text += " {}" // The type checker insists.
		}
	case *types.TypeName:
		text = d.typeWithMethods(file, obj)
	}
	file.declarations[obj.Name()] = text
}

func (d *declarer) constant(file *declarationFile, c *types.Const) string {
	value := c.Val().ExactString()
	if c.Val().Kind() == constant.Float {
		value = fmt.Sprintf("%s.0 / %s", constant.Num(c.Val()).ExactString(), constant.Denom(c.Val()).ExactString())
	}
	basic, ok := c.Type().(*types.Basic)
	if ok && basic.Kind() == types.UntypedRune {
		value = `'\x00' + ` + value
	}
	if ok && basic.Info()&types.IsUntyped != 0 {
		return "const " + c.Name() + " = " + value
	}
	return "const " + c.Name() + " " + d.spell(file, c.Type()) + " = " + value
}

func (d *declarer) signature(file *declarationFile, f *types.Func) string {
	return strings.TrimPrefix(d.spell(file, f.Type()), "func")
}

func (d *declarer) typeWithMethods(file *declarationFile, name *types.TypeName) string {
	if alias, ok := name.Type().(*types.Alias); ok {
		return "type " + name.Name() + d.typeParameters(file, alias.TypeParams()) + " = " + d.spell(file, alias.Rhs())
	}
	named := name.Type().(*types.Named)
	var lines []string
	for method := range named.Methods() {
		if method.Exported() {
			receiver := d.spell(file, method.Signature().Recv().Type())
			lines = append(lines, "func ("+receiver+") "+method.Name()+d.signature(file, method))
		}
	}
	slices.Sort(lines)
	head := "type " + name.Name() + d.typeParameters(file, named.TypeParams()) + " "
	if fields, ok := named.Underlying().(*types.Struct); ok {
		head += d.structure(file, fields)
	} else {
		head += d.spell(file, named.Underlying())
	}
	return strings.Join(append([]string{head}, lines...), "\n")
}

func (d *declarer) typeParameters(file *declarationFile, list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	text := "["
	for parameter := range list.TypeParams() {
		text += parameter.Obj().Name() + " " + d.spell(file, parameter.Constraint()) + ","
	}
	return text + "]"
}

// structure keeps of the unexported fields only what an importer can tell:
// what they promote, and whether they forbid ==.
func (d *declarer) structure(file *declarationFile, s *types.Struct) string {
	text, incomparable := "struct {\n", false
	for field := range s.Fields() {
		switch {
		case field.Embedded():
			text += d.spell(file, field.Type()) + "\n"
		case field.Exported():
			text += field.Name() + " " + d.spell(file, field.Type()) + "\n"
		case !types.Comparable(field.Type()):
			incomparable = true
		}
	}
	if incomparable {
		text += "_ [0]func()\n"
	}
	return text + "}"
}

// spell writes a type as source, and declares the module's types that it names.
func (d *declarer) spell(file *declarationFile, t types.Type) string {
	d.declareNamedIn(t)
	return types.TypeString(t, file.qualify)
}

func (d *declarer) declareNamedIn(t types.Type) {
	var parts []types.Type
	switch t := t.(type) {
	case interface {
		Obj() *types.TypeName
		TypeArgs() *types.TypeList
	}: // a defined type or an alias
		d.declare(t.Obj())
		parts = slices.Collect(t.TypeArgs().Types())
	case *types.Map:
		parts = []types.Type{t.Key(), t.Elem()}
	case interface{ Elem() types.Type }:
		parts = []types.Type{t.Elem()}
	case *types.Signature:
		parts = []types.Type{t.Params(), t.Results()}
		for parameter := range t.TypeParams().TypeParams() {
			parts = append(parts, parameter.Constraint())
		}
	case *types.Tuple:
		for variable := range t.Variables() {
			parts = append(parts, variable.Type())
		}
	case *types.Struct:
		for field := range t.Fields() {
			parts = append(parts, field.Type())
		}
	case *types.Interface:
		parts = slices.Collect(t.EmbeddedTypes())
		for method := range t.ExplicitMethods() {
			parts = append(parts, method.Type())
		}
	case *types.Union:
		for term := range t.Terms() {
			parts = append(parts, term.Type())
		}
	}
	for _, part := range parts {
		d.declareNamedIn(part)
	}
}

// declarationFile is the declarations of one package.
type declarationFile struct {
	pkg *types.Package
	// imports maps a name in this file to a package's path.
	imports      map[string]string
	declarations map[string]string
}

// qualify imports a package under its own name or, if that is taken, a numbered one.
func (f *declarationFile) qualify(other *types.Package) string {
	if other.Path() == f.pkg.Path() {
		return ""
	}
	name := other.Name()
	for n := 2; f.imports[name] != other.Path(); n++ {
		if f.imports[name] == "" && f.pkg.Scope().Lookup(name) == nil {
			f.imports[name] = other.Path()
		} else {
			name = other.Name() + "_" + strconv.Itoa(n)
		}
	}
	return name
}

func (f *declarationFile) source() ([]byte, error) {
	lines := []string{"package " + f.pkg.Name()}
	for _, name := range slices.Sorted(maps.Keys(f.imports)) {
		lines = append(lines, "import "+name+" "+strconv.Quote(f.imports[name]))
	}
	for _, name := range slices.Sorted(maps.Keys(f.declarations)) {
		lines = append(lines, f.declarations[name])
	}
	return format.Source([]byte(strings.Join(lines, "\n") + "\n"))
}
