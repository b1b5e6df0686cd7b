// `forward NAME` defines a function that jumps to NVIDIA's NAME, whatever its signature. It jumps through
// the first field of a struct function, with that struct's address in a register that carries no argument.
// The field starts out as first_jump, which saves the arguments around a call to private_target.

#if defined(__x86_64__)

.macro jump_through function
  endbr64
  lea \function(%rip), %r11
  jmp *(%r11)
.endm

  .text
  .type first_jump, @function
first_jump:
  .cfi_startproc
  endbr64
  .irp register, rdi, rsi, rdx, rcx, r8, r9, rax // rax counts the vector arguments of a variadic call
  push %\register
  .cfi_adjust_cfa_offset 8
  .endr
  sub $128, %rsp
  .cfi_adjust_cfa_offset 128
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups %xmm\n, 16*\n(%rsp)
  .endr
  mov %r11, %rdi
  call private_target
  mov %rax, %r11
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  movups 16*\n(%rsp), %xmm\n
  .endr
  add $128, %rsp
  .cfi_adjust_cfa_offset -128
  .irp register, rax, r9, r8, rcx, rdx, rsi, rdi
  pop %\register
  .cfi_adjust_cfa_offset -8
  .endr
  jmp *%r11
  .cfi_endproc

#elif defined(__aarch64__)

.macro jump_through function
  adrp x16, \function
  add x16, x16, :lo12:\function
  ldar x17, [x16]
  br x17
.endm

.macro each_argument operation
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
  \operation q\n, [sp, 16 + 16*\n]
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8 // x8 points to a returned struct
  \operation x\n, [sp, 144 + 8*\n]
  .endr
.endm

  .text
  .type first_jump, %function
first_jump:
  .cfi_startproc
  stp x29, x30, [sp, -224]!
  .cfi_def_cfa_offset 224
  .cfi_offset x29, -224
  .cfi_offset x30, -216
  mov x29, sp
  each_argument str
  mov x0, x16
  bl private_target
  mov x17, x0
  each_argument ldr
  ldp x29, x30, [sp], 224
  .cfi_def_cfa_offset 0
  .cfi_restore x29
  .cfi_restore x30
  br x17
  .cfi_endproc

#endif
  .size first_jump, . - first_jump

.macro forward name
  .section .rodata
.Lname_\name:
  .asciz "\name"
  .data
  .balign 8
.Lfunction_\name:
  .quad first_jump, .Lname_\name
  .text
  .balign 16
  .globl \name
  .type \name, %function
\name:
  jump_through .Lfunction_\name
  .size \name, . - \name
.endm
