// These find, in AVX-512, the least of twice the codes of bf16, less one, so that a zero counts as the greatest.
// They use Z25 and Z26, and leave it in AX.
#define BEGIN_LEAST VPTERNLOGD $0xff, Z25, Z25, Z25; VMOVDQA64 Z25, Z26
#define NOTE_LEAST(codes, spare) VPSLLW $1, codes, spare; VPADDW Z25, spare, spare; VPMINUW spare, Z26, Z26
#define END_LEAST \
	VEXTRACTI64X4 $1, Z26, Y1; \
	VPMINUW       Y1, Y26, Y0; \
	VEXTRACTI128  $1, Y0, X1;  \
	VPMINUW       X1, X0, X0;  \
	VPHMINPOSUW   X0, X0;      \
	VMOVD         X0, AX
