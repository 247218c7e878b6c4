/* libclang is loaded only when headers are parsed, so that all else works without it. */
#pragma once

#include <clang-c/Index.h>

// clang-format off
#define LIBCLANG_FUNCTIONS(X) \
    X(Cursor_Evaluate) X(Cursor_getNumArguments) X(Cursor_getOffsetOfField) X(Cursor_hasAttrs) \
    X(Cursor_isBitField) X(Cursor_isMacroFunctionLike) X(Cursor_isNull) X(EvalResult_dispose) \
    X(EvalResult_getAsUnsigned) X(EvalResult_getKind) X(File_isEqual) \
    X(Location_isInSystemHeader) X(Type_getAlignOf) X(Type_getNamedType) X(Type_getSizeOf) \
    X(Type_visitFields) X(createIndex) X(disposeIndex) X(disposeString) X(disposeTokens) \
    X(disposeTranslationUnit) X(equalCursors) X(getArgType) X(getArrayElementType) \
    X(getArraySize) X(getCString) X(getCanonicalCursor) X(getCanonicalType) \
    X(getCursorAvailability) X(getCursorDefinition) X(getCursorExtent) X(getCursorLocation) \
    X(getCursorReferenced) X(getCursorSpelling) X(getCursorType) X(getDiagnosticInSet) \
    X(getDiagnosticLocation) X(getDiagnosticSetFromTU) X(getDiagnosticSeverity) \
    X(getDiagnosticSpelling) X(getEnumConstantDeclUnsignedValue) X(getEnumConstantDeclValue) \
    X(getEnumDeclIntegerType) X(getExpansionLocation) X(getFieldDeclBitWidth) X(getFile) \
    X(getFileContents) X(getFileName) X(getIncludedFile) X(getNullCursor) X(getNumArgTypes) \
    X(getNumDiagnosticsInSet) X(getPointeeType) X(getResultType) X(getTokenKind) \
    X(getTokenSpelling) X(getTranslationUnitCursor) X(getTypeDeclaration) X(getTypeSpelling) \
    X(getTypedefDeclUnderlyingType) X(hashCursor) X(isConstQualifiedType) X(isCursorDefinition) \
    X(isDeclaration) X(isExpression) X(isFunctionTypeVariadic) X(parseTranslationUnit2) \
    X(tokenize) X(visitChildren)
// clang-format on

/* clang.createIndex is clang_createIndex. */
extern struct Libclang {
#define POINTER_TO(name) __typeof__(clang_##name) *(name);
    LIBCLANG_FUNCTIONS(POINTER_TO)
#undef POINTER_TO
} clang;

/* Fails, with advice, if libclang is not installed. */
void load_libclang(void);
